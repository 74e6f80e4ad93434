"""A headless Chromium and a headless Firefox, which are given only files and loopback."""

import os
import shutil

import pytest
from browsing import Page
from firefox import Firefox
from harness import PATIENCE, lacks, need


@pytest.fixture(scope="session")
def chromium():
    need("chromium", "chromedriver")
    try:
        from selenium import webdriver
        from selenium.webdriver.chrome.service import Service
    except ImportError:
        lacks("python3-selenium")

    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    for flag in ("headless", "disable-gpu", "disable-dev-shm-usage", "window-size=1280,900",
                 "disable-background-networking", "disable-component-update",
                 "host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
                 *["no-sandbox"] * (os.geteuid() == 0)):
        options.add_argument(f"--{flag}")

    driver = webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options)
    driver.set_script_timeout(PATIENCE)
    yield driver
    driver.quit()


@pytest.fixture(scope="session")
def firefox(tmp_path_factory):
    need("firefox-esr")
    try:
        from selenium import webdriver
    except ImportError:
        lacks("python3-selenium")

    browser = Firefox(tmp_path_factory.mktemp("firefox"))
    try:
        browser.connect()
        driver = webdriver.Remote(browser, options=webdriver.FirefoxOptions())
        driver.set_window_rect(width=1280, height=900)
        yield driver
    finally:
        browser.close()


@pytest.fixture
def page(sonde, chromium):
    page = Page(sonde, chromium)
    yield page
    assert page.errors() == []


@pytest.fixture(params=["chromium", "firefox"])
def any_page(request, sonde):
    """The same, in each browser."""
    page = Page(sonde, request.getfixturevalue(request.param))
    yield page
    assert page.errors() == []
