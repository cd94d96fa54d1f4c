# Sourced by the checks that read the modules of a finished debug build.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

mapfile -t modules < <(cd Sources && ls -d Varve*)
# The modules that users import. The public types of the others reach users through one of these.
mapfile -t imported_modules < <(printf '%s\n' "${modules[@]}" | grep -vxE 'VarveBase|VarveCoding')

products=$(swift build --show-bin-path)
search_paths=(-I "$products/Modules" -module-cache-path "$products/ModuleCache")
for map in Sources/*/module.modulemap Sources/*/include/module.modulemap "$products"/C[A-Z]*.build/module.modulemap; do
  [ ! -f "$map" ] || search_paths+=(-Xcc "-fmodule-map-file=$map")
done
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
