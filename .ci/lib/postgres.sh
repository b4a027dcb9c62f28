# shellcheck shell=bash
# A throwaway PostgreSQL server on loopback, with a password and TLS. Source this file, then:
#
#     trap postgres_stop EXIT
#     postgres_start
#
# postgres_start puts the server's programs on PATH, and exports:
#     PREGEL_POSTGRES_URL        a URL with sslmode=verify-full
#     PREGEL_POSTGRES_ROOT_CERT  the file of the root certificate
#     PREGEL_POSTGRES_RESTART    a bash command that stops the server without warning and starts it again

postgres_install() {
    if ! compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null || ! command -v openssl >/dev/null; then
        local as_root=()
        [[ $EUID == 0 ]] || as_root=(sudo)
        "${as_root[@]}" apt-get update -q
        # Without this setting, the package would create and start a server of its own.
        "${as_root[@]}" mkdir -p /etc/postgresql-common/createcluster.d
        echo 'create_main_cluster = false' | "${as_root[@]}" tee /etc/postgresql-common/createcluster.d/pregel.conf
        "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qy --no-install-recommends postgresql openssl
        "${as_root[@]}" rm /etc/postgresql-common/createcluster.d/pregel.conf
    fi
    postgres_bin=$(printf '%s\n' /usr/lib/postgresql/*/bin/initdb | sort -V | tail -n 1 | xargs dirname)
    export PATH="$postgres_bin:$PATH"
}

postgres_certificates() {
    local new=(openssl req -x509 -batch -days 2 -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1)
    "${new[@]}" -subj '/CN=Test root' -keyout "$postgres_dir/root.key" -out "$postgres_dir/root.crt" &&
        "${new[@]}" -subj /CN=server -keyout "$postgres_dir/server.key" -out "$postgres_dir/server.crt" \
            -CA "$postgres_dir/root.crt" -CAkey "$postgres_dir/root.key" \
            -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1
}

postgres_start() {
    postgres_install
    postgres_dir=$(mktemp -d)
    postgres_certificates 2>"$postgres_dir/log" || { cat "$postgres_dir/log" >&2; return 1; }
    local password port
    password=$(openssl rand -hex 16)
    echo "$password" >"$postgres_dir/password"

    # The server refuses to run as root.
    local as_owner=(env -C "$postgres_dir")
    if [[ $EUID == 0 ]]; then
        chown -R postgres "$postgres_dir"
        as_owner+=("$(PATH=$PATH:/usr/sbin:/sbin command -v runuser)" -u postgres --)
    fi
    "${as_owner[@]}" "$postgres_bin/initdb" -D data -U pregel --pwfile password -A scram-sha-256 \
        -E UTF8 --locale C --no-sync >/dev/null
    postgres_ctl=("${as_owner[@]}" "$postgres_bin/pg_ctl" -D "$postgres_dir/data" -l "$postgres_dir/log" -s -w)

    # Binding a port is the only sure way to learn that it is free. These lie below the ports that clients are given.
    for _ in {1..10}; do
        port=$((20000 + RANDOM % 12000))
        cat >"$postgres_dir/data/postgresql.auto.conf" <<SETTINGS
listen_addresses = '127.0.0.1'
port = $port
unix_socket_directories = ''
max_connections = 300
ssl = on
ssl_cert_file = '$postgres_dir/server.crt'
ssl_key_file = '$postgres_dir/server.key'
SETTINGS
        if "${postgres_ctl[@]}" start; then
            export PREGEL_POSTGRES_ROOT_CERT=$postgres_dir/root.crt
            export PREGEL_POSTGRES_URL="postgres://pregel:$password@127.0.0.1:$port/postgres"
            PREGEL_POSTGRES_URL+="?sslmode=verify-full&sslrootcert=$PREGEL_POSTGRES_ROOT_CERT"
            export PREGEL_POSTGRES_RESTART="${postgres_ctl[*]@Q} -m immediate restart"
            return
        fi
    done
    cat "$postgres_dir/log" >&2
    return 1
}

postgres_stop() {
    [[ -n ${postgres_dir:-} ]] || return 0
    if [[ -f $postgres_dir/data/postmaster.pid ]]; then
        "${postgres_ctl[@]}" -m immediate stop
    fi
    rm -rf "$postgres_dir"
    unset postgres_dir
}
