"""The teacher's Manage view: the class's drawings, student training, links and challenges."""

from functools import partial

import streamlit as st

from mnist_demo.classroom.fooling import list_fooling_attempts
from mnist_demo.classroom.permissions import (
    delete_student_models,
    is_student_training_enabled,
    set_student_training_enabled,
)
from mnist_demo.classroom.run_permissions import (
    MAX_MODELS_PER_STUDENT,
    MAX_STUDENT_MODELS,
    MAX_STUDENT_RUN_SECONDS,
)
from mnist_demo.classroom.submissions import (
    MAX_DRAWINGS_PER_CLASS,
    MAX_DRAWINGS_PER_WRITER,
    start_new_class,
)
from mnist_demo.datasets.classroom import (
    build_classroom_dataset,
    list_archived_datasets,
    split_drawings,
)
from mnist_demo.datasets.drawing_database import ClassroomSnapshot, get_drawing_database
from mnist_demo.datasets.export import export_npz
from mnist_demo.models.registry import list_model_cards
from mnist_demo.ui.classroom.challenge_management import show_challenge_management
from mnist_demo.ui.classroom.link_builder import show_link_builder
from mnist_demo.ui.classroom.moderation import call_as_user
from mnist_demo.ui.components.actions import show_action_button
from mnist_demo.ui.components.text import format_count
from mnist_demo.ui.session_state import create_widget_field, get_user


def show_management() -> None:
    """Show the Manage view. Each action checks the user's role itself."""
    get_drawing_database().check_integrity()  # finds damage that only a write would reach
    class_column, student_column = st.columns(2, border=True)
    with class_column:
        _show_class_controls()
    with student_column:
        _show_student_controls()
    with st.container(key="lesson_tools", border=True):
        link_tab, challenge_tab = st.tabs(["Lesson link", "Set a challenge"])
    with link_tab:
        show_link_builder()
    with challenge_tab:
        show_challenge_management()


def _show_class_controls() -> None:
    st.subheader("This class", anchor=False)
    snapshot = get_drawing_database().read_current_snapshot()
    drawing_count = len(snapshot.accepted_drawings)
    with st.container(horizontal=True):
        st.download_button(
            f"Download {format_count(drawing_count, 'drawing')}",
            _export_current_class,
            "class.npz",
            icon=":material/download:",
            disabled=not drawing_count,
            on_click="ignore",
        )
        is_empty = not snapshot.drawings and not list_fooling_attempts()
        with st.popover("New class", disabled=is_empty, key=f"new_class_{snapshot.version.number}"):
            st.write(f"The wall starts empty. {_describe_archiving(snapshot)}")
            show_action_button(
                "Start a new class",
                start_new_class,
                get_user(),
                key="new_class",
                type="primary",
                disabled=is_empty,  # a late click can reach the popover before it closes
            )
        _show_archive_downloads()
    st.caption(
        "From about ten drawings, “Our class” is a dataset on Dataset, Compare and Train. Each "
        f"writer can send {MAX_DRAWINGS_PER_WRITER}, and a class {MAX_DRAWINGS_PER_CLASS:,}."
    )


def _describe_archiving(snapshot: ClassroomSnapshot) -> str:
    if all(split_drawings(snapshot).values()):
        return f"This class stays, as the dataset “Earlier class {snapshot.version.number}”."
    if snapshot.accepted_drawings:
        return "This class is too small to be a dataset, but “Earlier classes” keeps its download."
    return "This class has no accepted drawings to keep."


def _show_archive_downloads() -> None:
    datasets = [
        dataset for dataset in list_archived_datasets() if any(dataset.split_sizes.values())
    ]
    if not datasets:
        return
    with st.popover("Earlier classes"):
        for dataset in datasets:
            drawing_count = sum(dataset.split_sizes.values())
            st.download_button(
                f"{dataset.title}: {format_count(drawing_count, 'drawing')}",
                partial(export_npz, dataset),
                f"{dataset.name}.npz",
                icon=":material/download:",
                on_click="ignore",
            )


def _export_current_class() -> bytes:
    return export_npz(build_classroom_dataset(get_drawing_database().read_current_snapshot()))


def _show_student_controls() -> None:
    st.subheader("Students", anchor=False)
    widget = create_widget_field("is_student_training_enabled", is_student_training_enabled())
    model_count = sum(bool(model_card.owner_id) for model_card in list_model_cards()[0])
    with st.container(horizontal=True, vertical_alignment="center"):
        st.toggle(
            "Students may train",
            key=widget.key,
            on_change=lambda: call_as_user(set_student_training_enabled, widget.get()),
        )
        popover_key = f"delete_student_models_{model_count}"
        with st.popover("Delete students' models", disabled=not model_count, key=popover_key):
            st.write("Your own models stay. Deleting cannot be undone.")
            show_action_button(
                f"Delete {format_count(model_count, 'model')}",
                delete_student_models,
                get_user(),
                key="delete_student_models",
                type="primary",
            )
    st.caption(
        f"Each student can queue one run of up to {MAX_STUDENT_RUN_SECONDS} seconds and keep "
        f"{MAX_MODELS_PER_STUDENT} models, up to {MAX_STUDENT_MODELS} for the class."
    )
