#!/usr/bin/env bash
# Makes .venv-verl: verl with a CPU torch, and this checkout installed beside it. One that is current is reused.
# Usage: make_verl_env.sh [PYTHON]
set -euo pipefail

root=$(cd "$(dirname "$0")/../../.." && pwd)
python=${1:-$root/.venv/bin/python}
env=$root/.venv-verl
wanted=$(cat "$0" "$root/pyproject.toml" | sha256sum)

[ "$(cat "$env/made-from" 2>/dev/null)" = "$wanted" ] && exit 0

[ -x "$env/bin/python" ] || "$python" -m venv "$env"
# The same build of torch as the checkout's, and first, or verl would bring several gigabytes of CUDA.
torch=$("$python" -c "from importlib.metadata import version; print(version('torch'))")
"$env/bin/pip" install --quiet --no-compile "torch==$torch"
# verl imports Pillow without declaring it.
"$python" -m uv pip install --quiet --system-certs --python "$env/bin/python" \
  "torch==$torch" verl==0.9.1 pillow --editable "$root"
echo "$wanted" > "$env/made-from"
