"""Views that follow the pen without a Streamlit rerun.

The browser sends the drawing over a WebSocket (`live.js`), the route (`route.py`) calls the render
functions that the page registered (`view.py`), and the browser paints the patches they return.
"""
