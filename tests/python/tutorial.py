"""Prints docs/tutorial.md as a shell script. With `change`, applies one of its diffs from standard input."""

import re
import shlex
import sys
from pathlib import Path

if sys.argv[1:] == ["change"]:
    head, *lines = sys.stdin.read().splitlines()
    file = Path(head.removeprefix("--- "))
    old, new = ("".join(f"{line[1:]}\n" for line in lines if not line.startswith(sign)) for sign in "+-")
    if file.read_text().count(old) != 1:
        sys.exit(f"{file} is not as the tutorial shows it")
    file.write_text(file.read_text().replace(old, new))
else:
    page = (Path(__file__).resolve().parents[2] / "docs/tutorial.md").read_text()
    change = shlex.join([sys.executable, str(Path(__file__).resolve()), "change"])
    for language, path, text in re.findall(r"^```(\w+) ?(\S*)\n(.*?)^```", page, re.DOTALL | re.MULTILINE):
        if language == "sh":
            print(text.replace(" && cargo", "\ncargo").replace(" && symbolon", "\nsymbolon"))
        elif language != "text":
            print(f"{f'cat >{path}' if path else change} <<'END'\n{text}END")
