"""Train: how does a network learn?"""

import streamlit as st

from mnist_demo.classroom.permissions import is_student_training_enabled
from mnist_demo.runs.run import ACTIVE_STATES
from mnist_demo.runs.supervisor import get_worker_supervisor
from mnist_demo.ui.components.text import show_page_heading
from mnist_demo.ui.session_state import get_user
from mnist_demo.ui.train.active_run import show_active_run, show_ended_run
from mnist_demo.ui.train.challenge_panel import join_open_challenge, show_challenge_panel
from mnist_demo.ui.train.challenge_result import show_attempts
from mnist_demo.ui.train.completed_run import show_completed_run, show_empty_dashboard
from mnist_demo.ui.train.config_form import show_run_config, show_train_controls
from mnist_demo.ui.train.form_state import build_run_config
from mnist_demo.ui.train.queue_list import show_run_queue
from mnist_demo.ui.train.run_selection import find_displayed_model, find_displayed_run

challenge = join_open_challenge()
with st.container(key="train_page"):
    with st.container(key="train_header", horizontal=True, vertical_alignment="center"):
        if challenge:
            show_page_heading("Challenge", "Train the best model within the budget.")
        else:
            show_page_heading("Train", "How does a network learn?")
        show_train_controls(challenge)
    form_config = build_run_config(challenge)
    run = find_displayed_run(form_config)
    status = run.get_status() if run else None
    with st.container(key="challenge"):
        show_challenge_panel(challenge, form_config)
    show_run_config(form_config, challenge, run)

    with st.container(key="run", gap="xsmall"):
        if run and status and status.state in ACTIVE_STATES:
            show_active_run(run, form_config)
        elif run and status and not status.model_id:
            show_ended_run(run)
        elif challenge:
            show_attempts(challenge, form_config)
        elif run and run.config.challenge_id:
            show_ended_run(run)
        elif model_card := find_displayed_model(run, form_config):
            show_completed_run(model_card, run, form_config)
        else:
            show_empty_dashboard(form_config)
    show_run_queue(run, form_config)

# Start the worker after the page renders, so that TensorFlow is loaded before Train is clicked.
if get_user().is_teacher or is_student_training_enabled():
    get_worker_supervisor().ensure_running()
