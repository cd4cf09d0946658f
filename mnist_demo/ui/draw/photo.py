"""Photo mode: classify a photo of one digit. Photos are kept only in the session's memory."""

from string.templatelib import Template
from urllib.parse import urlsplit

import streamlit as st
from streamlit.runtime.scriptrunner import get_script_run_ctx
from streamlit.runtime.uploaded_file_manager import UploadedFile

from mnist_demo.classroom.deployment import is_loopback
from mnist_demo.classroom.rate_limits import MAX_PHOTO_MEGABYTES
from mnist_demo.errors import UserError
from mnist_demo.models.digit_recognition import RecognizedDigit, recognize_digit
from mnist_demo.models.model import Model
from mnist_demo.ui.components.gallery import render_figure
from mnist_demo.ui.components.markup import show_html
from mnist_demo.ui.draw.actions import show_inside_button, show_number_button
from mnist_demo.ui.draw.photo_queue import Photo, Recognizer
from mnist_demo.ui.draw.prediction import (
    render_hint,
    render_prediction,
    render_preprocessing_steps,
    show_prediction,
)
from mnist_demo.ui.live.view import LiveView
from mnist_demo.ui.session_state import Field, SelectedImage, SessionState, state

_HINTS = {
    "digit": "Choose a photo of one digit.",
    "object": "Choose a photo of one item on a plain background.",
}


def show_photo_mode(model: Model) -> None:
    with st.container(key="draw_grid"):
        with st.container(key="area_input"):
            show_photo_input()
            result = recognize_photo(recognize_digit, model, _HINTS[model.model_card.framing])
            normalized = None if isinstance(result, Template) else result.normalized
            if normalized and not state.is_camera_active:  # the camera widget has its own preview
                show_html(render_figure(normalized.steps[0].image, size=240))
        with show_prediction(model, LiveView(render_prediction(model, result))):
            show_number_button(lambda: SessionState.is_number_from_photo.set(True))
        with st.container(key="area_actions", horizontal=True, vertical_alignment="center"):
            st.markdown("How your photo became 28×28", width="stretch")
            show_inside_button(lambda: _get_inspected_image(result))
        with st.container(key="area_steps"):
            show_html(render_preprocessing_steps(normalized, "photo"))


def show_photo_input() -> None:
    """Show a file uploader or the camera, which store their photo in `state.photo`."""
    # Browsers allow the camera only on localhost or HTTPS. A phone's file dialog offers it anyway.
    url = urlsplit(st.context.url or "")
    is_camera_available = url.scheme == "https" or is_loopback(url.hostname)
    with st.container(horizontal=True, vertical_alignment="center", key="photo_toolbar"):
        if is_camera_available:
            st.toggle("Use the camera", key=SessionState.is_camera_active.key, width="stretch")
        if state.photo:
            st.button(
                "Remove photo", on_click=SessionState.photo.set, args=(None,), type="tertiary"
            )
    if is_camera_available and state.is_camera_active:
        camera = Field[UploadedFile | None](None, "photo_camera")
        st.camera_input(
            "Camera",
            key=camera.key,
            on_change=lambda: _store_photo(camera.get()),
            label_visibility="collapsed",
        )
        return
    # Each photo gets a new uploader, because an uploader keeps showing an earlier file's error.
    uploader = Field[UploadedFile | None](None, f"photo_uploader_{state.photo_count}")
    with st.container(key="photo_upload", gap="xsmall"):
        st.file_uploader(
            "A photo or a scan. It is read, never stored.",
            max_upload_size=MAX_PHOTO_MEGABYTES,
            key=uploader.key,
            on_change=lambda: _take_upload(uploader.get()),
        )
        # A failed upload triggers no rerun, so the stylesheet reveals this message when one fails.
        message = (
            f"It was not sent. A photo may be up to {MAX_PHOTO_MEGABYTES} MB; if many were just "
            "sent, wait a minute and choose it again."
        )
        show_html(render_hint(message, is_error=True))


def recognize_photo[T](recognizer: Recognizer[T], model: Model, hint: str) -> T | Template:
    """Return the result for the session's photo, or else `hint` or the error as HTML."""
    with st.container(key="photo_progress"), st.spinner("Reading your photo…"):
        try:
            return state.photo.recognize(recognizer, model) if state.photo else render_hint(hint)
        except UserError as error:
            return render_hint(error, is_error=True)


def _store_photo(file: UploadedFile | None) -> None:
    state.photo = Photo(file.getvalue()) if file else None


def _take_upload(file: UploadedFile | None) -> None:
    if file is None:  # a rejected file leaves the previous photo in place
        return
    _store_photo(file)
    state.photo_count += 1
    # Streamlit would keep the file of each discarded uploader until the session ends.
    if context := get_script_run_ctx():
        context.uploaded_file_mgr.remove_file(context.session_id, file.file_id)  # type: ignore[attr-defined]


def _get_inspected_image(result: RecognizedDigit | Template) -> SelectedImage | None:
    if isinstance(result, Template):
        return None
    return SelectedImage(result.prediction.image, "Your photo")
