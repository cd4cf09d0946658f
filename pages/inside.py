"""The Inside page: one prediction, from the pixels to a neuron to the answer to learning."""

import streamlit as st

from mnist_demo.models.model import Model
from mnist_demo.ui.components.selectors import rerun_if_deleted, select_model
from mnist_demo.ui.components.tabs import bind_tab_to_url, show_tabs
from mnist_demo.ui.components.text import show_page_heading
from mnist_demo.ui.inside.adversarial import show_adversarial_tab
from mnist_demo.ui.inside.controls import enable_pickers
from mnist_demo.ui.inside.filters import show_filter_tab
from mnist_demo.ui.inside.input_selection import select_input
from mnist_demo.ui.inside.learning import show_learning_tab
from mnist_demo.ui.inside.nearest_neighbors import show_nearest_neighbors_tab
from mnist_demo.ui.inside.network_overview import show_network_tab
from mnist_demo.ui.inside.neuron import show_neuron_tab
from mnist_demo.ui.inside.occlusion import show_occlusion_tab
from mnist_demo.ui.inside.softmax import show_softmax_tab
from mnist_demo.ui.session_state import SessionState, state

LIVE_TABS = {  # these follow the pen; the others update when it lifts
    "Network": show_network_tab,
    "Filter": show_filter_tab,
    "Neuron": show_neuron_tab,
    "Scores": show_softmax_tab,
}
TABS = LIVE_TABS | {
    "What mattered": show_occlusion_tab,
    "Look-alikes": show_nearest_neighbors_tab,
    "Learn": show_learning_tab,
    "Fool it": show_adversarial_tab,
}


@st.fragment
def show_inspection(model: Model) -> None:
    """Show the input and the tabs."""
    rerun_if_deleted([model.model_card])
    bind_tab_to_url(SessionState.inside_tab, list(TABS))
    with st.container(key="inside_layout"):
        with st.container(key="inside_input"):
            subject = "The stored model" if state.inside_tab == "Learn" else "It"
            source = select_input(model, state.inside_tab in LIVE_TABS, subject)
        show_tabs(SessionState.inside_tab, TABS, source)


with st.container(key="tabbed_page"):
    with st.container(key="tabbed_header", horizontal=True, vertical_alignment="center"):
        show_page_heading("Inside", "Why this answer?")
        model = select_model()
    if model:
        show_inspection(model)
    enable_pickers()
