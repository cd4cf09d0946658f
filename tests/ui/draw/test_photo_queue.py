import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from mnist_demo.errors import UserError
from mnist_demo.models.digit_recognition import recognize_digit
from mnist_demo.models.registry import load_model
from mnist_demo.ui.draw import photo_queue
from mnist_demo.ui.draw.photo_queue import Photo


def test_photos_share_one_thread_and_each_is_read_once():
    model, thread_ids = load_model("softmax"), []

    def read_content(model, file):
        thread_ids.append(threading.get_ident())
        return file.read()

    photos = [Photo(bytes([index])) for index in range(8)]
    with ThreadPoolExecutor(8) as pool:
        for _ in range(2):
            results = pool.map(lambda photo: photo.recognize(read_content, model), photos)
            assert list(results) == [photo.content for photo in photos]
    assert len(thread_ids) == 8 and len(set(thread_ids)) == 1


def test_full_queue_refuses_a_photo_until_there_is_room(monkeypatch):
    model, photo = load_model("softmax"), Photo(b"text")
    with monkeypatch.context() as patch:
        patch.setattr(photo_queue, "_queue_slots", threading.Semaphore(0))
        with pytest.raises(UserError, match="already waiting"):
            photo.recognize(recognize_digit, model)
    with pytest.raises(UserError, match="not a readable"):
        photo.recognize(recognize_digit, model)
