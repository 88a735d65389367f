#!/bin/sh
# The container lives as long as this loop. If the hub were its main process, each crash of the hub would end every pane.
set -eu

if [ -n "${SISOBUS_TLS_CERT:-}" ] && [ ! -e "$SISOBUS_TLS_CERT" ]; then
  names=$(printf %s "${SISOBUS_PUBLIC_HOSTS:-localhost}" | sed 's/^/DNS:/; s/, */,DNS:/g')
  (umask 077; openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 3650 -subj /CN=sisobus \
    -addext "subjectAltName=$names" -keyout "$SISOBUS_TLS_CERT" -out "$SISOBUS_TLS_CERT" 2>/dev/null)
fi

sisobus up

# For Prometheus, which runs as another user: the certificate without its key, and a token that can only scrape.
if [ -n "${SCRAPE_FOLDER:-}" ]; then
  openssl x509 -in "$SISOBUS_TLS_CERT" -out "$SCRAPE_FOLDER/hub.crt"
  # A new one each time, since a restore retires the old.
  sisobus token revoke prometheus >/dev/null 2>&1 || true
  sisobus token create prometheus --scope metrics >"$SCRAPE_FOLDER/sisobus.token"
  chmod 644 "$SCRAPE_FOLDER/hub.crt" "$SCRAPE_FOLDER/sisobus.token"
fi

tail -n 0 -F "$SISOBUS_HOME/hub.log" &
log=$! pause=
trap 'kill $log $pause 2>/dev/null || true; sisobus down; exit $?' TERM INT
while :; do
  sleep 30 &
  pause=$!
  wait $pause
  sisobus tick || true
done
