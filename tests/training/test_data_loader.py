from mnist_demo.datasets.synthetic.generation import NEGATIVE_LABEL
from mnist_demo.models.presets import PRESETS
from mnist_demo.runs.config import RunConfig, plan_run
from mnist_demo.training.data_loader import DataLoader


def make_run_config(dataset_name, **settings):
    recipe = PRESETS["best-cnn"].recipe.with_settings(**settings)
    return RunConfig("best-cnn", recipe, (dataset_name,))


def test_synthetic_images_are_planned_only_for_digit_datasets():
    assert plan_run(make_run_config("mnist", generated=500)).synthetic_count == 500
    assert plan_run(make_run_config("fashion-mnist", generated=500)).synthetic_count == 0


def test_data_loader_limits_synthetic_images_in_a_short_run_and_uses_each_once_per_epoch():
    run_config = make_run_config("mnist", examples=100, batch_size=10, steps=10)
    plan = plan_run(run_config)
    data_loader = DataLoader(run_config.recipe, plan)
    assert plan.synthetic_count == 50
    assert sorted(data_loader.get_batch_indices(15).ravel()) == list(range(150))
    assert NEGATIVE_LABEL not in data_loader.validation.labels


def test_data_loader_excludes_classes_from_real_and_synthetic_training_images_only():
    run_config = make_run_config("mnist", examples=200, generated=60, exclude_classes="3, 8")
    data_loader = DataLoader(run_config.recipe, plan_run(run_config))
    assert set(data_loader.train.labels) == {NEGATIVE_LABEL, 0, 1, 2, 4, 5, 6, 7, 9}
    assert set(data_loader.validation.labels) == set(range(10))


def test_data_loader_corrupts_the_exact_fraction_of_labels_and_not_the_dataset():
    run_config = make_run_config("mnist", generated=0, label_noise=0.25)
    plan = plan_run(run_config)
    original_labels = plan.datasets[0].train.labels.copy()
    data_loader = DataLoader(run_config.recipe, plan)
    assert (data_loader.train.labels != original_labels).mean() == 0.25
    assert (data_loader.true_labels == original_labels).all()
    assert (plan.datasets[0].train.labels == original_labels).all()
