"""What a run logged beside its graph: metrics, hparams, histograms and profiles.

These join the layer graph from the side. Nothing here enters a fingerprint or a verdict.
"""
