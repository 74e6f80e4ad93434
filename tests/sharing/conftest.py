"""A headless Chromium, which is given only files."""

import os
import shutil

import pytest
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
                 "host-resolver-rules=MAP * ~NOTFOUND", *["no-sandbox"] * (os.geteuid() == 0)):
        options.add_argument(f"--{flag}")

    driver = webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options)
    driver.set_script_timeout(PATIENCE)
    yield driver
    driver.quit()
