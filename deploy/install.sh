#!/bin/sh
# Installs or upgrades the service from a folder of wheels, with no network. See docs/install.md.
# A failure leaves the running release as it was. DESTDIR puts everything under another root.
set -eu
umask 022
wheels=${1:?usage: install.sh FOLDER_OF_WHEELS}
files=$(dirname "$0")/systemd
root=${DESTDIR:-}
etc=$root/etc/bearingwatch
release=$root/opt/bearingwatch/$(date +%Y%m%d-%H%M%S)

trap 'rm -rf "$release"' EXIT
# Not the first Python on PATH: the service can't see one under a home folder.
"${PYTHON:-/usr/bin/python3}" -m venv "$release"
"$release/bin/pip" install --quiet --no-index --find-links "$wheels" bearingwatch
trap - EXIT

install -d -m 755 "$etc"
install -d -m 700 "$etc/credentials"
[ -e "$etc/config.yaml" ] || install -m 644 "$files/config.yaml" "$etc"
for name in mqtt_password influxdb_token http_token webhook notify_urls; do
    [ -e "$etc/credentials/$name" ] || install -m 600 /dev/null "$etc/credentials/$name"
done
[ -s "$etc/credentials/http_token" ] ||
    "$release/bin/python" -c 'import secrets; print(secrets.token_hex(16))' >"$etc/credentials/http_token"
install -D -m 644 -t "$root/etc/systemd/system" "$files/bearingwatch.service" "$files/bearingwatch-gpu.service"
install -D -m 755 -t "$root/usr/local/bin" "$files/bearingwatch"
ln -sfn "$(basename "$release")" "$root/opt/bearingwatch/current"
echo "Installed in $release. Check $etc/config.yaml, then:"
echo "  systemctl daemon-reload && systemctl enable bearingwatch && systemctl restart bearingwatch"
