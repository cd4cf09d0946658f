"""The app's pages and their URLs. Run it with: streamlit run streamlit_app.py"""

import streamlit as st

from mnist_demo.ui.layout import run_current_page, show_uncaught_error
from mnist_demo.ui.live.route import create_live_route
from mnist_demo.ui.middleware import MIDDLEWARE
from mnist_demo.ui.server import manage_lifespan


def main() -> None:
    run_current_page(
        [
            st.Page("pages/draw.py", title="Draw", icon=":material/draw:", default=True),
            st.Page("pages/dataset.py", title="Dataset", icon=":material/grid_view:"),
            st.Page("pages/train.py", title="Train", icon=":material/trending_down:"),
            st.Page("pages/compare.py", title="Compare", icon=":material/leaderboard:"),
            st.Page("pages/inside.py", title="Inside", icon=":material/network_node:"),
            st.Page("pages/classroom.py", title="Classroom", icon=":material/groups:"),
        ]
    )


# Given a function, Streamlit does not run pages/ by itself, which would skip `main` on deep links.
app = st.App(
    main,
    routes=[create_live_route()],
    lifespan=manage_lifespan,
    middleware=MIDDLEWARE,
    on_script_error=show_uncaught_error,
)

if __name__ == "__main__":  # how AppTest runs this file; `streamlit run` imports `app`
    main()
