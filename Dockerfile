# See docs/hosting.md. Python 3.14, because TensorFlow has no build for 3.15.
FROM python:3.14-slim
RUN --mount=target=/source \
    pip install --no-cache-dir --constraint /source/requirements-lock.txt /source \
    && useradd --create-home mnist && install --directory --owner=mnist /data
USER mnist
ENV MNIST_DEMO_HOME=/data STREAMLIT_SERVER_HEADLESS=true
VOLUME /data
EXPOSE 8501
CMD ["mnist-demo", "serve", "--classroom"]
