"""The usual Streamlit digit app, as a baseline. `baseline.run_plain_app` starts it."""

import keras
import numpy as np
import streamlit as st
from PIL import Image
from streamlit_drawable_canvas import st_canvas


@st.cache_resource
def load_model() -> keras.Model:
    return keras.saving.load_model("convnet.keras")


model = load_model()
st.title("Digit recognizer")
drawing = st_canvas(
    stroke_width=18,
    stroke_color="#ffffff",
    background_color="#000000",
    width=280,
    height=280,
    return_image_data=True,
    key="canvas",
)
if drawing.image_data is not None:
    image = Image.fromarray(drawing.image_data).convert("L").resize((28, 28))
    probabilities = model.predict(np.asarray(image).reshape(1, 28, 28, 1) / 255, verbose=0)[0]
    st.container(key="verdict").header(str(probabilities.argmax()))
    st.container(key="probabilities").bar_chart(probabilities)
