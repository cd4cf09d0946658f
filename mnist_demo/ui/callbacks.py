"""Make Streamlit run every widget callback to its end.

When a browser sends another request, Streamlit aborts the current run at its next access to
session state, even inside a callback, and never calls that callback again. A value typed just
before a click would be dropped, and an action would take effect without the page showing it.
Streamlit has no option for this, so the method that calls the callbacks is wrapped. It also needs
`runner.fastReruns = false`, without which the next run starts while the callbacks are running.
"""

from typing import Any

from streamlit.proto.WidgetStates_pb2 import WidgetStates
from streamlit.runtime.scriptrunner import get_script_run_ctx
from streamlit.runtime.scriptrunner_utils.script_run_context import (
    suppress_fragment_callback_warning,
)
from streamlit.runtime.state import SafeSessionState

_run_callbacks = SafeSessionState.on_script_will_rerun


def disable_callback_interruption() -> None:
    """Defer each request that arrives during a session's callbacks until they have returned."""
    SafeSessionState.on_script_will_rerun = _run_callbacks_uninterrupted  # type: ignore[method-assign, assignment]


def _run_callbacks_uninterrupted(
    self: SafeSessionState, widget_states: WidgetStates | None, **kwargs: Any
) -> None:
    if widget_states is not None:  # clicks go last, so that they act on the values sent with them
        widget_states.widgets.sort(key=lambda widget: widget.HasField("trigger_value"))
    script_runner = get_script_run_ctx().yield_check.__self__  # type: ignore[union-attr]
    script_runner._execing = False  # the runner handles requests only while this is True
    try:
        # The warning is about replacing the page's first element, which layout.py leaves empty.
        with suppress_fragment_callback_warning():
            _run_callbacks(self, widget_states, **kwargs)
    finally:
        script_runner._execing = True
