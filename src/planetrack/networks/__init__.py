"""SAM 2.1 and DINOv2 as functions of NumPy arrays, on whichever device and runtime suits.

Only `definitions` and `torch_runtime` import PyTorch, which is optional. A CPU runs the graphs in `graphs`.
"""
