"""Lets Selenium drive a headless Firefox over its Marionette port, as Debian has no geckodriver."""

import json
import os
import socket
import subprocess

from harness import PATIENCE, wait_until

# It looks up no name, and so reaches nothing but the loopback address that a test gives it.
PREFERENCES = {
    "marionette.port": 0,
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "app.normandy.enabled": False,
    "app.update.enabled": False,
    "browser.newtabpage.enabled": False,
    "browser.region.update.enabled": False,
    "browser.safebrowsing.update.enabled": False,
    "browser.startup.page": 0,
    "datareporting.policy.dataSubmissionEnabled": False,
    "dom.push.connection.enabled": False,
    "extensions.update.enabled": False,
    "media.gmp-manager.updateEnabled": False,
    "toolkit.telemetry.enabled": False,
    "dom.ipc.processPrelaunch.enabled": False,
}

# From Selenium's names for commands to Marionette's.
COMMANDS = {
    "newSession": "NewSession",
    "get": "Navigate",
    "refresh": "Refresh",
    "getTitle": "GetTitle",
    "findElement": "FindElement",
    "findChildElement": "FindElement",
    "clickElement": "ElementClick",
    "sendKeysToElement": "ElementSendKeys",
    "getElementText": "GetElementText",
    "getElementRect": "GetElementRect",
    "w3cExecuteScript": "ExecuteScript",
    "actions": "PerformActions",
    "setWindowRect": "SetWindowRect",
    "screenshot": "TakeScreenshot",
}


class Firefox:
    """What Selenium calls a command executor."""

    def __init__(self, folder):
        (folder / "user.js").write_text("".join(
            f'user_pref("{name}", {json.dumps(value)});\n' for name, value in PREFERENCES.items()))
        self.process = subprocess.Popen(
            ["firefox-esr", "--headless", "--marionette", "--no-remote", "--profile", folder],
            env={**os.environ, "HOME": str(folder), "MOZ_CRASHREPORTER_DISABLE": "1"},
            stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        self.port_file = folder / "MarionetteActivePort"
        self.stream = None

    def connect(self):
        wait_until(lambda: self.port_file.exists() and self.port_file.read_text().strip(),
                   "Firefox listens")
        port = int(self.port_file.read_text())
        with socket.create_connection(("127.0.0.1", port), PATIENCE) as connection:
            self.stream = connection.makefile("rwb")
        self.receive()

    def receive(self):
        """A message is its length, a colon, and JSON."""
        length = b""
        while not length.endswith(b":"):
            byte = self.stream.read(1)
            assert byte, "Firefox has ended"
            length += byte
        return json.loads(self.stream.read(int(length[:-1])))

    def ask(self, command, parameters):
        message = json.dumps([0, 1, command, parameters]).encode()
        self.stream.write(b"%d:%s" % (len(message), message))
        self.stream.flush()

        _, _, error, result = self.receive()
        assert not error, error
        return result

    def execute(self, command, parameters):
        if command == "newSession":
            parameters = {}
        elif command == "findChildElement":
            parameters = {**parameters, "element": parameters["id"]}

        result = self.ask(f"WebDriver:{COMMANDS[command]}", parameters)
        return result if isinstance(result, dict) and "value" in result else {"value": result}

    def close(self):
        """Its other processes end when the first one does."""
        if self.stream:
            self.stream.close()
        self.process.kill()
        self.process.wait()
