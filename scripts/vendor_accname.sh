#!/usr/bin/env bash
# Rebuilds iris_ray/client/page/accname.js from dom-accessibility-api. Needs npm.
set -euo pipefail
version=0.7.1
out=$(cd "$(dirname "$0")/.." && pwd)/iris_ray/client/page/accname.js
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
npm install --silent --no-save --prefix . "dom-accessibility-api@$version" esbuild@0.25
cd node_modules/dom-accessibility-api

source=dist/accessible-name-and-description.mjs
sed -e 's/if (consultedNodes.has(current)) {/if (consultedNodes.has(current) || options.omit(current)) {/' \
    -e 's/if (allowsNameFromContent(current) ||/if (current === root ? options.fromContent : allowsNameFromContent(current) ||/' \
    "$source" > dist/patched.mjs
test "$(diff "$source" dist/patched.mjs | grep -c '^>')" = 2
{
    echo "/* dom-accessibility-api $version, bundled by scripts/vendor_accname.sh, which adds two options:"
    echo "omit(node) keeps a node out of every name, and fromContent says whether the root's content may name it."
    echo
    cat LICENSE.md
    echo "*/"
    echo 'export { computeTextAlternative } from "./dist/patched.mjs"; export { default as getRole } from "./dist/getRole.mjs"' |
        ../.bin/esbuild --bundle --minify --global-name=accname --line-limit=120
} > "$out"
