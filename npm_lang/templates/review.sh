# Reviews NPML_PATH against the revision NPML_BASE, and holds its claims to NPML_REQUIRE.
set -euo pipefail
npml() { "$RUNNER_TEMP/npml/bin/python" -I -m npm_lang "$@"; }
say() { printf '%s\n\n' "$1" | tee -a "$GITHUB_STEP_SUMMARY"; }

# The runner obeys commands that it finds in the log, and the branch chooses its file names.
exec 2>&1
annotations=$(mktemp "$RUNNER_TEMP/annotations.XXXXXX")
token=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
echo "::stop-commands::$token"
trap 'printf "\n::%s::\n" "$token"; cat "$annotations"' EXIT

report() {
  local verb=$1 status=0
  shift
  npml "$verb" --format markdown "$@" >> "$GITHUB_STEP_SUMMARY" || status=$?
  npml "$verb" --format github "$@" >> "$annotations" 2> /dev/null || status=$?
  [[ $status == 0 ]] || say "**npml $verb exited with status $status.**"
  return "$status"
}

base='' against=() required=() failed=0
if [[ -n $NPML_BASE ]]; then
  if ! base=$(git rev-parse --quiet --verify --end-of-options "$NPML_BASE^{commit}"); then
    say '**The base revision is missing.** Check out with "fetch-depth: 0".'
    exit 2
  fi
  # To "npml diff", a folder of that name would be the base.
  if [[ -e $base ]]; then
    say '**The branch has a file that is named after the base commit.**'
    exit 2
  fi
  against=(--against "$base")
else
  say "**There is no base revision, so the locks' history is not checked.**"
fi
read -r -d '' -a standings <<< "${NPML_REQUIRE//,/ }" || true
for standing in ${standings[@]+"${standings[@]}"}; do required+=("--require=$standing"); done

report check -- "$NPML_PATH"
report audit ${required[@]+"${required[@]}"} -- "$NPML_PATH" || failed=1
report verify ${against[@]+"${against[@]}"} -- "$NPML_PATH" || failed=1
[[ -z $base ]] || report diff -- "$base" "$NPML_PATH" || failed=1
if ! npml fmt --check -- "$NPML_PATH"; then
  say '**Some scripts are not formatted.** The log names them, and "npml fmt" mends them.'
  failed=1
fi
exit "$failed"
