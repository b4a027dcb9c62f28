# shellcheck shell=bash
# Installs locked packages once, in the user's cache.

# installed LOCK_FILE FUNCTION: prints the folder in which FUNCTION has installed what the file locks.
installed() {
    local folder
    folder=${XDG_CACHE_HOME:-$HOME/.cache}/pregel-server/$(sha256sum <"$1" | cut -c1-16)
    if [ ! -e "$folder/complete" ]; then
        rm -rf "$folder" && mkdir -p "$folder" && (cd "$folder" && "$2" "$1") >&2 && touch "$folder/complete" || return
    fi
    echo "$folder"
}

install_python() {
    python3 -m venv . && bin/pip install --quiet --disable-pip-version-check --no-deps --no-compile --requirement "$1"
}

install_node() {
    cp "$1" "$(dirname "$1")/package.json" . && npm ci --ignore-scripts --no-audit --no-fund --loglevel=error
}
