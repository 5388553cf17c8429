"""project.py NAME LANGUAGE FOLDER: a scratch project in which one context is written in LANGUAGE."""

import json
import shutil
import sys
from pathlib import Path

name, language, folder = sys.argv[1], sys.argv[2], Path(sys.argv[3])
root = Path(__file__).resolve().parents[2]
folder.mkdir(parents=True, exist_ok=True)
if name == "pubsub":
    owners = {"pubsub": {"files": ["google/pubsub/**/*.proto"], "consumers": ["reader"]}}
    catalogue, broker = {"system": "corpus", "owners": owners, "contexts": {"reader": {"language": language}}}, {}
    (folder / "contracts").unlink(missing_ok=True)
    (folder / "contracts").symlink_to(sys.argv[4])
else:
    source, context = {
        "classroom": (root, "api"),
        "testbed": (root / "tests/owners", "testbed_peer"),
        "awkward": (root / "tests/awkward", "self"),
    }[name]
    catalogue, broker = (json.loads((source / file).read_text()) for file in ["catalogue.json", "broker.json"])
    shutil.rmtree(folder / "contracts", ignore_errors=True)
    shutil.copytree(source / "contracts", folder / "contracts")
    catalogue["contexts"][context] = {"language": language, "retry_seconds": [1]}
    if name == "classroom":
        for owner in catalogue["owners"].values():
            del owner["routes"]
        broker["owners"]["practice"]["subscribers"]["api"] = {"kinds": ["plan_saved"]}
        (folder / "services").unlink(missing_ok=True)
        (folder / "services").symlink_to(root / "services")
    if name == "testbed":
        catalogue["owners"]["specimen"]["consumers"] = [context]
        del broker["owners"]["testbed"]["readers"][context]
(folder / "catalogue.json").write_text(json.dumps(catalogue))
(folder / "broker.json").write_text(json.dumps(broker))
