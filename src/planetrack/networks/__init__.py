"""SAM 2.1 and DINOv2 as functions of NumPy arrays, on whichever device and runtime suits.

Only `definitions`, `export` and `torch_runtime` import PyTorch, and they are imported only when needed.
"""
