"""Chromium from PATH. Without one these tests skip, except in CI."""

import threading

import pytest
from django.core.handlers.wsgi import WSGIHandler
from django.core.signals import request_finished, request_started
from django.dispatch import receiver
from playwright.sync_api import sync_playwright

from tests.support.installation import PASSWORD, program, until

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]

_answering = set()


@receiver(request_started, sender=WSGIHandler)
def _note_start(**_):
    _answering.add(threading.current_thread())


@receiver(request_finished, sender=WSGIHandler)
def _note_end(**_):
    _answering.discard(threading.current_thread())


def requests_end():
    """A page's last poll can outlive it on the live server, and lock a ticket that `work` would then pass over."""
    until(lambda: not any(thread.is_alive() for thread in _answering.copy()))


def find_chromium():
    return program("chromium", "chromium-browser", "google-chrome")


@pytest.fixture(scope="session")
def chromium():
    path = find_chromium()
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


@pytest.fixture
def tab(chromium):
    """Opens a URL in a new browser, logging in if given an email. A script error or CSP report fails the test."""
    contexts, complaints = [], []

    def open_tab(url, email=None, password=PASSWORD, **options):
        contexts.append(chromium.new_context(**options))
        page = contexts[-1].new_page()
        page.on("pageerror", complaints.append)
        page.on("console", lambda line: "Content Security Policy" in line.text and complaints.append(line.text))
        page.goto(url)
        if email:
            log_in(page, email, password)
        return page

    yield open_tab
    for context in contexts:
        context.close()
    requests_end()
    assert complaints == []


def log_in(page, email, password=PASSWORD):
    page.get_by_label("Email").fill(email)
    page.get_by_label("Password").fill(password)
    page.get_by_role("button", name="Log in").click()
    page.wait_for_selector(".sidebar")
    page.wait_for_load_state()
