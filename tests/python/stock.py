"""Stock Protobuf and pika, set up for this repository's contracts and servers."""

import importlib
import os
import ssl
import sys
import tempfile
from importlib.resources import files
from pathlib import Path
from types import ModuleType

import pika
from grpc_tools import protoc

REPOSITORY = Path(__file__).resolve().parents[2]


def compiled(root: str, contract: str) -> ModuleType:
    """The module that protoc makes of `contract`."""
    roots = [REPOSITORY / root, REPOSITORY / "generator/proto"]
    sources = [str(path) for each in roots for path in each.rglob("*.proto")]
    includes = [f"-I{each}" for each in [*roots, files("grpc_tools") / "_proto"]]
    with tempfile.TemporaryDirectory() as output:
        if protoc.main(["protoc", *includes, f"--python_out={output}", *sources]) != 0:
            sys.exit("protoc failed")
        sys.path.insert(0, output)
        return importlib.import_module(contract.replace("/", ".").replace(".proto", "_pb2"))


def connect(variable: str) -> tuple[pika.BlockingConnection, str]:
    """A connection, and the user that it logged in as."""
    parameters = pika.URLParameters(os.environ[variable])
    if parameters.ssl_options:
        trust = ssl.create_default_context(cafile=os.environ.get("SYMBOLON_CA_FILE"))
        parameters.ssl_options = pika.SSLOptions(trust, parameters.host)
    return pika.BlockingConnection(parameters), parameters.credentials.username
