"""Installs what the rig runs, once: Node and n8n. `python -m tests.n8n.install` does only that."""

import asyncio
import json
import os
import subprocess
import sys
from pathlib import Path

import platformdirs

N8N = "2.41.1"
NODE = "24"
HOME = Path(os.environ.get("SUPPORTDESK_N8N_DIR") or platformdirs.user_cache_path("supportdesk") / f"n8n-{N8N}")
NODE_HOME = HOME / "node"
MODULES = HOME / "inst/node_modules"
PATH = f"{NODE_HOME / 'bin'}{os.pathsep}{os.environ['PATH']}"


def install():
    """Each step leaves a file that says it is done, so an interrupted install goes on where it stopped."""
    steps = [
        (NODE_HOME / "bin/node", f"Node {NODE} from conda-forge", lambda: asyncio.run(_fetch_node())),
        (MODULES / ".package-lock.json", f"n8n {N8N} (3 GB, some minutes)", _fetch_n8n),
        (MODULES / "sqlite3/build/Release/node_sqlite3.node", "n8n's sqlite3 binding", _build_sqlite),
    ]
    for result, what, step in steps:
        if not result.exists():
            print(f"Installing {what} in {HOME}.", file=sys.stderr)
            step()
    found = json.loads((MODULES / "n8n/package.json").read_text())["version"]
    assert found == N8N, f"{HOME} holds n8n {found}, and these tests are for {N8N}."


async def _fetch_node():
    import rattler

    packages = await rattler.solve(
        ["conda-forge"], [f"nodejs {NODE}.*"], virtual_packages=rattler.VirtualPackage.detect()
    )
    await rattler.install(packages, target_prefix=NODE_HOME, show_progress=False)


def _fetch_n8n():
    """With no install scripts, since some of them call home."""
    MODULES.parent.mkdir(parents=True, exist_ok=True)
    (MODULES.parent / "package.json").write_text(json.dumps({"private": True, "dependencies": {"n8n": N8N}}))
    _run("npm", "install", "--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error", cwd=MODULES.parent)


def _build_sqlite():
    """Against Node's own headers, which node-gyp would otherwise download. Unoptimised, it builds far sooner."""
    gyp = NODE_HOME / "lib/node_modules/npm/node_modules/node-gyp/bin/node-gyp.js"
    flags = {"CPATH": str(NODE_HOME / "include"), "CFLAGS": "-O0", "CXXFLAGS": "-O0"}
    _run("node", gyp, "rebuild", f"--nodedir={NODE_HOME}", "--jobs=max", cwd=MODULES / "sqlite3", **flags)


def _run(*command, cwd=None, **environment):
    subprocess.run(command, cwd=cwd, env=os.environ | {"PATH": PATH} | environment, check=True)


if __name__ == "__main__":
    install()
