#!/bin/bash
# Succeeds if a local HTTP server answers 200, and prints its reply. It spares the images curl.
# Usage: healthcheck PORT PATH
exec 3<>"/dev/tcp/127.0.0.1/$1" || exit 1
printf 'GET %s HTTP/1.0\r\n\r\n' "$2" >&3
read -r _ status _ <&3
sed '1,/^\r$/d' <&3
[[ $status == 200 ]]
