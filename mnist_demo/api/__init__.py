"""The functions that `mnist_demo` exports: thin layers over those that the CLI and the pages call.

Every function imports lazily, so that `mnist-demo --help` loads neither NumPy nor LiteRT.
Each raises `UserError` for an argument or a file that the caller can correct.
"""
