"""Classroom: which model reads this class's handwriting best?"""

import streamlit as st

from mnist_demo.classroom.challenges import find_latest_challenge
from mnist_demo.classroom.evaluation import is_digit_model
from mnist_demo.classroom.fine_tuning import can_fine_tune
from mnist_demo.datasets.drawing_database import get_drawing_database
from mnist_demo.models.model import Model
from mnist_demo.models.registry import load_model
from mnist_demo.ui.classroom.challenge_leaderboard import show_challenge_leaderboard
from mnist_demo.ui.classroom.database_errors import display_database_errors
from mnist_demo.ui.classroom.fine_tuning import show_fine_tuning
from mnist_demo.ui.classroom.fooling_gallery import show_fooling_gallery, show_fooling_invitation
from mnist_demo.ui.classroom.invitation import (
    get_selected_join_url,
    show_invitation,
    show_invitation_help,
    show_teacher_sign_in,
)
from mnist_demo.ui.classroom.management import show_management
from mnist_demo.ui.classroom.round_kinds import DatasetRound, FoolingRound
from mnist_demo.ui.classroom.submission_form import show_submission_form
from mnist_demo.ui.classroom.submission_gallery import show_submission_gallery
from mnist_demo.ui.components.selectors import select_model
from mnist_demo.ui.components.tabs import bind_tab_to_url
from mnist_demo.ui.components.text import show_page_heading
from mnist_demo.ui.session_state import SessionState, get_user

STUDENT_VIEWS = ["Draw", "Fool it", "Wall", "Teach it", "Challenge"]
TEACHER_VIEWS = ["Wall", "Draw", "Fool it", "Teach it", "Challenge", "Manage"]


def show_projector_view(model: Model, is_fooling: bool) -> None:
    """Show a gallery beside the QR code, or beside the form if no other device can connect."""
    invitation_column, gallery_column = st.columns([1, 3.4], gap="medium")
    with invitation_column:
        if not (join_url := get_selected_join_url()):
            show_submission_form((FoolingRound if is_fooling else DatasetRound)(get_user(), model))
            show_invitation_help()
        elif is_fooling:
            show_fooling_invitation(join_url, model.model_card)
        else:
            show_invitation(join_url)
    with gallery_column:
        if is_fooling:
            show_fooling_gallery()
        else:
            show_submission_gallery(model.model_card)


user = get_user()
view_names = TEACHER_VIEWS if user.is_teacher else STUDENT_VIEWS
if not find_latest_challenge():
    view_names = [name for name in view_names if name != "Challenge"]

with st.container(key="classroom_header", horizontal=True, vertical_alignment="center"):
    show_page_heading("Classroom", "Which model reads our handwriting best?")
    bind_tab_to_url(SessionState.classroom_view, view_names)
    view_name = st.segmented_control(
        "View",
        view_names,
        required=True,
        key=SessionState.classroom_view.key,
        label_visibility="collapsed",
    )
    model_predicate = {"Teach it": can_fine_tune, "Manage": None}.get(
        str(view_name), is_digit_model
    )
    model = (view_name != "Challenge" and select_model(model_predicate)) or load_model()

with display_database_errors():
    get_drawing_database().read_current_snapshot()  # one message for a damaged file, not several
    match view_name:
        case "Wall" | "Fool it" if user.is_teacher:
            show_projector_view(model, is_fooling=view_name == "Fool it")
        case "Wall":
            show_submission_gallery(model.model_card)
        case "Draw":
            show_submission_form(DatasetRound(user, model))
        case "Fool it":
            show_submission_form(FoolingRound(user, model))
        case "Teach it":
            show_fine_tuning(model.model_card)
        case "Challenge":
            show_challenge_leaderboard()
        case "Manage" if user.is_teacher:
            show_management()
show_teacher_sign_in()
