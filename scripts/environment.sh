# shellcheck shell=bash
# Sourced by the other scripts. Goes to the checkout, and activates an environment there with the Python
# that .python-version names. HOMSEARCH_VENV puts the environment elsewhere.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
venv=${HOMSEARCH_VENV:-.venv}
python_version=$(cat .python-version)

if [[ ! -x $venv/bin/pip ]] && ! "python$python_version" -m venv "$venv" 2>/dev/null; then
  echo "Python $python_version is missing, or cannot make an environment; fetching it with uv" >&2
  if command -v uv >/dev/null; then
    uv venv --quiet --seed --allow-existing --python "$python_version" "$venv"
  else
    python3 -m venv "$venv/uv"
    "$venv/uv/bin/pip" install --quiet uv
    "$venv/uv/bin/uv" venv --quiet --seed --allow-existing --python "$python_version" "$venv"
  fi
fi
# shellcheck source=/dev/null
source "$venv/bin/activate"
