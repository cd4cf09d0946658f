"""Show a class how a neural network reads handwriting.

>>> import mnist_demo
>>> mnist_demo.load_model("handwriting").predict("seven.png").label
'7'
"""

from mnist_demo.api.datasets import import_dataset, load_dataset
from mnist_demo.api.evaluation import compare_models, evaluate_model, generate_adversarial_example
from mnist_demo.api.models import import_model, load_model, train_model
from mnist_demo.errors import UserError

__all__ = [
    "UserError",
    "compare_models",
    "evaluate_model",
    "generate_adversarial_example",
    "import_dataset",
    "import_model",
    "load_dataset",
    "load_model",
    "train_model",
]
