"""Records a live PyTorch module's forward pass. Start at `capture.py`."""
