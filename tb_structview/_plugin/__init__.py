"""The Structure tab's backend. TensorBoard imports `loader` at every start.

Only `worker_main`, `task_runner` and `analyses` run in the worker process. The rest run in
TensorBoard's, and import no stage after `_sources`, so that it starts no slower.
"""
