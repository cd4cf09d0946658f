"""Dataset: what does the model learn from?"""

from functools import partial

import streamlit as st

from mnist_demo.analysis.comparison import is_compatible
from mnist_demo.datasets.dataset import Dataset
from mnist_demo.models.model import Model
from mnist_demo.ui.components.charts import preload_charts
from mnist_demo.ui.components.selectors import rerun_if_deleted, select_dataset, select_model
from mnist_demo.ui.components.tabs import show_tabs
from mnist_demo.ui.components.text import show_page_heading
from mnist_demo.ui.dataset.browser import show_browser
from mnist_demo.ui.dataset.class_summary import show_class_summary
from mnist_demo.ui.dataset.embedding_plot import show_embedding_plot
from mnist_demo.ui.dataset.management import show_dataset_actions
from mnist_demo.ui.session_state import SessionState

TABS = {"Images": show_browser, "Classes": show_class_summary, "Map": show_embedding_plot}


@st.fragment
def show_dataset_tabs(dataset: Dataset, model: Model | None) -> None:
    rerun_if_deleted([model.model_card] if model else [], dataset)
    show_tabs(SessionState.dataset_tab, TABS, dataset, model)


with st.container(key="tabbed_page"):
    with st.container(key="tabbed_header", horizontal=True, vertical_alignment="center"):
        show_page_heading("Dataset", "What does the model learn from?")
        dataset = select_dataset(width=180)
        model = select_model(partial(is_compatible, dataset), width=190)
        show_dataset_actions(dataset)
    show_dataset_tabs(dataset, model)
    preload_charts()
