from argparse import Namespace

import pytest
from tensorboard.plugins.base_plugin import TBContext
from werkzeug.test import Client

from tb_structview._plugin.loader import StructureLoader


class Tab:
    """Asks the plugin for documents as the frontend does."""

    def __init__(self, plugin):
        self.plugin = plugin
        self.client = Client(plugin.get_plugin_apps()["/*"])

    def request(self, path, **options):
        return self.client.open(f"/data/plugin/structview/{path}", **options)

    def get(self, key, **options):
        while (response := self.request(f"v1/{key}", **options)).status_code == 202:
            assert 0 <= response.json["fraction"] <= 1
        return response

    def document(self, key):
        response = self.get(key)
        assert response.status_code == 200, response.text
        return response.json

    def catalog(self):
        while (catalog := self.document("catalog"))["scanning"]:
            pass
        return catalog

    def ids(self):
        return {graph["run"]: graph["id"] for graph in self.catalog()["graphs"]}

    def overview(self):
        while (overview := self.document("overview"))["done"] < overview["total"]:
            pass
        return overview


@pytest.fixture(scope="module")
def open_tab():
    plugins = []

    def open_(logdir="", data_provider=None, **flags):
        context = TBContext(
            logdir=str(logdir), flags=Namespace(**flags), data_provider=data_provider
        )
        plugins.append(StructureLoader().load(context))
        return Tab(plugins[-1])

    yield open_
    for plugin in plugins:
        plugin.close()
