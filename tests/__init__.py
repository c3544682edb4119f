import os

# As the command does, but before any test imports NumPy: BLAS's threads only wait for each other.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
