"""Opening a report in a real browser."""

import os
import re
import shutil
import subprocess
from html.parser import HTMLParser

import pytest


class Page(HTMLParser):
    """The document as Chromium built it."""

    def __init__(self, path):
        super().__init__()
        browser = shutil.which("chromium") or pytest.skip("needs chromium")
        flags = (
            "--headless --disable-gpu --disable-quic --no-first-run --disable-sync "
            "--disable-background-networking --disable-component-update"
        )
        as_root = ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
        command = [
            browser,
            *flags.split(),
            *as_root,
            f"--user-data-dir={path.parent / 'profile'}",
            "--dump-dom",
            path.as_uri(),
        ]
        self.text, self.sources = "", []
        self.feed(
            subprocess.run(command, capture_output=True, text=True, check=True, timeout=90).stdout
        )

    def handle_starttag(self, tag, attributes):
        self.sources += [value[:18] for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += re.sub(r"\s+", " ", data)
