import json
import pickle

import numpy as np
import pytest
from msgspec.structs import replace

from mnist_demo.classroom.challenge_participants import find_participant
from mnist_demo.classroom.challenge_results import close_challenge, list_entries
from mnist_demo.models.presets import PRESETS
from mnist_demo.models.recipe import Recipe
from mnist_demo.models.registry import delete_model_directory, load_history, load_model_card
from mnist_demo.models.sample_batch import SampleBatch, write_sample_batch
from mnist_demo.runs.config import RunConfig, get_fine_tuning_recipe
from mnist_demo.runs.management import rename_model
from mnist_demo.runs.queue import get_next_run, list_active_runs, list_runs, submit_run
from tests.helpers.app_test import click_button, get_page_text
from tests.helpers.challenges import finish_run, open_test_challenge
from tests.helpers.factories import STUDENT, TEACHER, copy_model

pytestmark = pytest.mark.slow


def get_widget(app, label):
    widgets = [*app.number_input, *app.text_input, *app.selectbox]
    return next(widget for widget in widgets if label in widget.label)


def list_button_labels(app):
    return [button.label for button in (*app.button, *app.get("download_button"))]


def test_train_page_opens_on_replay_and_queues_edited_settings(open_app):
    app = open_app("train", is_settings_open=True)
    assert app.select_slider[0].value == load_model_card("fast-cnn").step_count
    get_widget(app, "Recipe").select("mlp").run()
    get_widget(app, "Hidden layers").set_value(1).run()
    page_text = get_page_text(get_widget(app, "Neurons in 1").set_value(20).run())
    assert "15,910 parameters" in page_text and "dense layers: 20" in page_text
    click_button(click_button(app, "Train"), "Train")
    get_widget(app, "Steps").set_value(7)  # arrives in the same request as the click
    click_button(app, "Train")
    first_run, second_run = list_active_runs()
    assert (first_run.config.recipe.dense, second_run.config.recipe.steps) == ("20", 7)
    assert first_run.config.dataset_names == ("fashion-mnist",)
    assert [text.value for text in app.text] == ["Now: my-mlp", "1: my2-mlp"]
    click_button(app, "Stop")
    assert second_run.get_status().state == "stopped" and not app.error


def test_dashboard_shows_only_results_of_the_form_unless_another_is_selected(open_app):
    other_recipe = PRESETS["softmax"].recipe.with_settings(learning_rate=1.0)
    copy_model("softmax", "other-rate", recipe=other_recipe, test_accuracy=0.1)
    copy_model("softmax", "stopped-early", step_count=5, test_accuracy=0.2)
    submit_run(RunConfig("mlp", Recipe(), ("mnist",)))
    app = open_app("train", query={"recipe": "overfit"}, selected_run_id=load_model_card("cnn").id)
    assert "other settings" in get_page_text(app)
    page_text = get_page_text(get_widget(app, "Recipe").select("best-cnn").run())
    assert "Not trained yet" in page_text and "on the test set" not in page_text
    page_text = get_page_text(get_widget(app, "Recipe").select("softmax").run())
    assert f"{load_model_card('softmax').test_accuracy:.2%} on the test set" in page_text
    assert "other settings" not in page_text and "(unchanged)" not in page_text

    app.toggle(key="is_settings_open").set_value(True).run()
    page_text = get_page_text(get_widget(app, "Learning rate").set_value(0.5).run())
    assert "Not trained yet" in page_text and "on the test set" not in page_text
    assert "(unchanged)" not in page_text
    assert "Softmax (unchanged)" in get_page_text(click_button(app, "Train"))


def test_live_dashboard_clips_outlier_and_shows_training_images(open_app):
    run = submit_run(RunConfig("too-fast", Recipe(), ("mnist",)))
    template_point = load_history("fast-cnn")[0]
    for step, loss in enumerate([2.3, 2900, 2.4, 2.2, 2.3]):
        metrics = {"loss": loss, "accuracy": 0.1}
        point = replace(
            template_point,
            step=step,
            elapsed_seconds=step,
            train_metrics=metrics,
            validation_metrics=metrics,
        )
        run.append_history_point(point)
    images = np.zeros((2, 28, 28), np.uint8)
    labels = np.array([3, 4])
    write_sample_batch(SampleBatch(images, images + 1, labels, np.array([3, 5])), run.directory)
    app = open_app("train")
    loss_chart = json.loads(app.get("vega_lite_chart")[1].proto.spec)
    assert loss_chart["encoding"]["y"]["scale"]["domain"] == [0, 8]
    page_text = get_page_text(app)
    assert "2,900, is off the chart" in page_text
    assert "<b>3</b><mark>✗ 4</mark>" in page_text and "distorted anew" in page_text

    click_button(app, "Pause")
    assert run.has_flag("pause") and "Pause" not in list_button_labels(app)
    click_button(app, "Resume")
    assert not run.has_flag("pause")

    chart_count = len(app.get("vega_lite_chart"))
    app.session_state["weight_statistics"] = True
    assert len(app.run().get("vega_lite_chart")) == chart_count + 2 and not app.error


def test_run_whose_worker_was_killed_is_reported_and_can_be_repeated(open_app):
    app = click_button(open_app("train"), "Train")
    with get_next_run().claim():
        assert not app.run().error
    assert "The training process was killed" in app.run().error[0].value
    assert not click_button(app, "Train").error and len(list_runs()) == 2


def test_stale_widget_values_do_not_revert_the_form_or_the_submitted_run(open_app):
    app = open_app("train", query={"steps": "50"}, is_settings_open=True)
    stale_states = app._tree.get_widget_states()
    triggers = [widget for widget in stale_states.widgets if widget.HasField("trigger_value")]
    for trigger in triggers:
        stale_states.widgets.remove(trigger)  # a client sends a button's state only on a click
    click_button(click_button(app, "Train"), "Train")
    app._run(stale_states)  # a stale client still sends the values of removed widgets
    assert app.session_state["selected_run_id"] == get_next_run().id
    assert app.session_state["recipe"].steps == 50

    get_widget(app.run(), "Recipe").select("softmax-quick")
    stale_states = app._tree.get_widget_states()
    app.run()._run(stale_states)
    assert app.session_state["recipe"] == PRESETS["softmax-quick"].recipe


def test_replay_reports_model_deleted_by_another_session(open_app):
    copy_model("mlp", "user-model", is_trainable=False, recipe=None)
    app = open_app("train", selected_run_id=load_model_card("user-model").id)
    assert not {"Train further", "Keras model"} & set(list_button_labels(app))
    delete_model_directory("user-model")
    assert "deleted" in app.run().toast[0].value and not app.error
    assert get_widget(app, "Run to replay").value == load_model_card("fast-cnn").id
    assert {"Train further", "Keras model"} <= set(list_button_labels(app))


def test_invalid_setting_shows_warning_and_blocks_the_run_until_corrected(open_app):
    app = open_app("train", recipe=Recipe(conv="pool " * 6), is_settings_open=True)
    assert "does not fit" in app.warning[0].value
    click_button(app, "Train")
    get_widget(app, "Recipe").select("softmax-quick").run()
    get_widget(app, "Learning rate").set_value(-1.0)
    click_button(app, "Train")
    assert "got \\-1" in app.error[0].value and get_widget(app, "Learning rate").value == -1
    assert list_runs() == []
    get_widget(app, "Learning rate").set_value(0.1)
    assert not click_button(app, "Train").warning and not app.error
    assert get_next_run().config.recipe.learning_rate == 0.1


def test_student_queues_one_small_run_and_cannot_control_other_runs(open_app):
    teacher_run = submit_run(RunConfig("teacher-run", Recipe(), ("mnist",)))
    app = open_app("train", is_teacher=False, query={"recipe": "cnn"})
    assert "student" in app.warning[0].value
    assert not {"Stop", "Pause"} & set(list_button_labels(app))
    get_widget(app, "Recipe").select("softmax-quick").run()
    click_button(click_button(app, "Train"), "Train")
    owner_ids = [run.config.owner_id for run in list_active_runs()]
    assert owner_ids == [teacher_run.config.owner_id, "student"]
    assert "number 1 in the queue" in get_page_text(app)


def test_train_further_uses_safe_defaults_and_follows_a_rename(open_app):
    copy_model("fast-cnn", "parent")
    parent_card = load_model_card("parent")
    app = click_button(open_app("train", selected_run_id=parent_card.id), "Train further")
    rename_model("parent", "renamed")
    get_widget(app.run(), "Steps").set_value(20)
    click_button(app, "Train")
    config = get_next_run().config
    assert (config.parent_name, config.dataset_names) == ("renamed", ("mnist",))
    assert config.recipe == get_fine_tuning_recipe(parent_card).with_settings(steps=20)
    assert config.recipe.seed == parent_card.recipe.seed + 1


def test_student_competes_in_challenge_and_sees_no_test_accuracy(open_app):
    challenge = open_test_challenge(allows_uploads=True)
    app = open_app("train", is_teacher=False)
    checkpoint = pickle.dumps(0x1950A86A20F9469CFC6C, protocol=2)  # PyTorch's magic number
    app.file_uploader[0].set_value(("a.pth", checkpoint, "application/octet-stream")).run()
    assert "PyTorch" in click_button(app, "Enter this model").error[0].value
    assert any(code.value.startswith("model.eval()\ntorch.onnx") for code in app.code)
    assert "<b>6,998</b> parameters left of 20,000" in get_page_text(app)
    get_widget(app, "Neurons in 1").set_value(28).run()
    assert "<b>2,614</b> parameters over" in get_page_text(app)
    assert not click_button(app, "Train").exception and list_runs() == []
    get_widget(app, "Neurons in 1").set_value(20)
    get_widget(app, "Nickname").set_value("*Ada*")
    click_button(app, "Train")
    assert "Stop" in list_button_labels(open_app("train", False, query={"steps": "9"}))  # a new tab
    finish_run(get_next_run(), validation_accuracy=0.9111, test_accuracy=0.8765)
    page_text = get_page_text(click_button(app.run(), "Submit"))
    assert "91.11% on the validation set" in page_text and "<b>1 attempt</b> left" in page_text
    assert "87.6" not in page_text + repr(app._tree) and not app.get("download_button")
    assert list_entries(challenge)[0].participant == find_participant(STUDENT, challenge)
    assert find_participant(STUDENT, challenge).nickname == "*Ada*"

    close_challenge(TEACHER, challenge)
    assert "test scores are out" in get_page_text(app.run())
