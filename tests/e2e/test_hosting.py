"""A hosted copy behind a real nginx. Every socket is on loopback."""

import asyncio
import re
from itertools import chain, repeat
from unittest.mock import Mock

import pytest
import segno
from PIL import Image
from playwright.sync_api import expect

from benchmarks.simulated_students import LoadResults, Student
from mnist_demo import load_dataset
from mnist_demo.classroom.deployment import PUBLIC_URL_ENV_VAR
from mnist_demo.datasets.drawing_database import count_writers, get_drawing_database
from tests.helpers.asgi import run_coroutine
from tests.helpers.browser import (
    PHONE,
    PREDICTED_LABEL_SELECTOR,
    draw_paths,
    get_button,
    make_digit_paths,
)
from tests.helpers.nginx import create_certificate, require_program, run_nginx
from tests.helpers.server import ROOT, get_free_port, read_teacher_key, run_server

HOSTNAME = "class.localhost"  # browsers resolve it to loopback; the app treats it as a public name
STUDENT_COUNT = 30
PLAIN_PROXY = """server {{
    listen 127.0.0.1:{port};
    location / {{
        proxy_pass http://127.0.0.1:{server_port};
        proxy_http_version 1.1;
        proxy_set_header Upgrade $http_upgrade;
        proxy_set_header Connection upgrade;
        {directives}
    }}
}}"""


@pytest.fixture(autouse=True)
def nginx():
    require_program("nginx")


def read_documented_server_block(certificate_directory, port, server_port):
    """Return the configuration in docs/hosting.md, with this test's addresses and files."""
    text = (ROOT / "docs" / "hosting.md").read_text("utf-8")
    return (
        re.search(r"```nginx\n(.*?)```", text, re.DOTALL)[1]
        .replace(":8501", f":{server_port}")
        .replace("listen 443", f"listen 127.0.0.1:{port}")
        .replace("/etc/ssl", str(certificate_directory))
        .replace("school.example", HOSTNAME)
    )


def expect_role(page, is_teacher):
    expect(page.get_by_text("Wall", exact=True)).to_be_visible()
    expect(page.get_by_text("Manage", exact=True)).to_have_count(int(is_teacher))


def expect_prediction(page, digit, **options):
    draw_paths(page, make_digit_paths(digit), **options)
    expect(page.locator(PREDICTED_LABEL_SELECTOR)).to_have_text(str(digit))


async def submit_one_drawing_each(url):
    results = LoadResults()
    students = [Student(url, seed, results, (0, 0)) for seed in range(STUDENT_COUNT)]
    windows = [Mock(has_ended=chain([False], repeat(True)).__next__) for _ in students]
    await asyncio.gather(*map(Student.use_classroom_page, students, windows, strict=True))
    return results


def test_class_behind_documented_nginx_survives_restart(
    data_directory, tmp_path, monkeypatch, open_page
):
    port, server_port = get_free_port(), get_free_port()
    public_url = f"https://{HOSTNAME}:{port}/mnist"
    monkeypatch.setenv("SSL_CERT_FILE", str(create_certificate(tmp_path, HOSTNAME)))
    server_options = {"port": server_port, "env": {PUBLIC_URL_ENV_VAR: public_url}}
    with run_nginx(tmp_path, port, read_documented_server_block(tmp_path, port, server_port)):
        with run_server(data_directory, **server_options) as server:
            key = read_teacher_key(server)
            app_url, teacher_url = re.findall(r"http\S+", server.log_path.read_text())[:2]
            assert (app_url, teacher_url) == (public_url, f"{public_url}/classroom?key={key}")
            teacher_page = open_page(teacher_url, ignore_https_errors=True)
            expected_qr_code = segno.make_qr(f"{public_url}/classroom").png_data_uri(border=3)
            expect(teacher_page.locator("img.qr-code")).to_have_attribute("src", expected_qr_code)
            assert teacher_page.url == f"{public_url}/classroom"
            cookies = {cookie["name"]: cookie for cookie in teacher_page.context.cookies()}
            assert cookies[f"mnist_demo_key_{port}"]["path"] == "/mnist"
            assert all(cookie["secure"] for cookie in cookies.values())

            phone_page = open_page(app_url, PHONE, ignore_https_errors=True)
            expect_prediction(phone_page, 3, touch=True)
            phone_page.get_by_text("Photo", exact=True).tap()
            photo_path = tmp_path / "photo.png"
            Image.fromarray(255 - load_dataset("mnist").test.images[0]).save(photo_path)
            phone_page.locator("input[type=file]").set_input_files(photo_path)
            expect(phone_page.locator(PREDICTED_LABEL_SELECTOR)).to_have_text("7")
            phone_page.goto(f"{public_url}/classroom/")
            expect_role(phone_page, is_teacher=False)
            phone_page.close()

            results = run_coroutine(submit_one_drawing_each(f"https://127.0.0.1:{port}/mnist"))
            assert not results.errors
            drawings = get_drawing_database().read_current_snapshot().drawings
            assert count_writers(drawings) == len(results.acknowledged_images) == STUDENT_COUNT
        with run_server(data_directory, **server_options):
            teacher_page.reload()
            expect_role(teacher_page, is_teacher=True)
            expect(teacher_page.locator(".summary-title").first).to_contain_text("30")


def test_visitor_behind_unconfigured_proxy_is_a_student(server, tmp_path, open_page):
    page = open_page(f"http://127.0.0.1:{server.port}/classroom")
    expect_role(page, is_teacher=True)
    port = get_free_port()
    server_block = PLAIN_PROXY.format(port=port, server_port=server.port, directives="")
    with run_nginx(tmp_path, port, server_block):
        page.goto(f"http://127.0.0.1:{port}/classroom")
        expect_role(page, is_teacher=False)
        page.goto(f"http://127.0.0.1:{port}/classroom?key={read_teacher_key(server)}")
        expect_role(page, is_teacher=True)


def test_teacher_signs_in_behind_proxy_that_strips_cookies(server, tmp_path, open_page):
    port = get_free_port()
    directives = 'proxy_set_header Cookie ""; proxy_set_header Host $http_host;'
    server_block = PLAIN_PROXY.format(port=port, server_port=server.port, directives=directives)
    with run_nginx(tmp_path, port, server_block):
        page = open_page(f"http://{HOSTNAME}:{port}/classroom")
        get_button(page, "Teacher?").click()
        page.get_by_label("Teacher's key", exact=True).fill("incorrect")
        get_button(page, "Sign in").click()
        expect(page.get_by_text("That is not the teacher's key")).to_be_visible()
        expect_role(page, is_teacher=False)
        page.get_by_label("Teacher's key", exact=True).fill(read_teacher_key(server))
        get_button(page, "Sign in").click()
        expect_role(page, is_teacher=True)
