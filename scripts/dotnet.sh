# Sourced by the scripts that need .NET. Downloads and builds go to one folder that all checkouts share.
# shellcheck shell=bash

tools=${EVENTPIPED_TEST_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/eventpiped-tests}
platform=linux-$(uname -m | sed 's/x86_64/x64/; s/aarch64/arm64/')
export DOTNET_CLI_TELEMETRY_OPTOUT=1 DOTNET_NOLOGO=1 DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1

# with_lock NAME COMMAND...: one checkout at a time makes each thing.
with_lock() {
  mkdir -p "$tools/locks"
  (flock 9 && "${@:2}" 9>&-) 9>"$tools/locks/$1"
}

# conda_install PREFIX PACKAGE [PROGRAM]: does nothing if PREFIX/PROGRAM is there. Fails where there is neither
# micromamba nor conda.
conda_install() {
  [ ! -x "$1/${3:-lib/dotnet/dotnet}" ] || return 0
  local conda
  conda=$(command -v micromamba || command -v conda) || return 1
  echo "Installing $2" >&2
  "$conda" create --quiet --yes --prefix "$1" --override-channels --channel conda-forge "$2" >&2
}

# Puts a .NET SDK, version 10 or later, on PATH and sets DOTNET_ROOT.
use_sdk() {
  if ! dotnet --list-sdks 2>/dev/null | grep -E '^[1-9][0-9]\.' >/dev/null; then
    if ! with_lock sdk conda_install "$tools/sdk" dotnet=10; then
      echo "No .NET 10 SDK: install one from https://dot.net/download, or install micromamba and run this again." >&2
      exit 1
    fi
    PATH=$tools/sdk/lib/dotnet:$PATH
  fi
  DOTNET_ROOT=$(dirname "$(readlink -f "$(command -v dotnet)")")
  export DOTNET_ROOT
}

# download_packages FOLDER VERSION PACKAGE...: unpacks them in FOLDER/packages. Restoring a project is how the SDK
# downloads a package.
download_packages() {
  local folder=$1 version=$2 packages
  printf -v packages '%s;' "${@:3}"
  mkdir -p "$folder"
  cat >"$folder/download.csproj" <<PROJECT
<Project Sdk="Microsoft.NET.Sdk">
  <PropertyGroup><TargetFramework>net10.0</TargetFramework></PropertyGroup>
  <ItemGroup><PackageDownload Include="$packages" Version="[$version]" /></ItemGroup>
</Project>
PROJECT
  dotnet restore "$folder" --packages "$folder/packages" --disable-build-servers --verbosity quiet >&2
}

build_once() {
  local source=$1 output=$2 form=$3 work command=(build)
  [ ! -d "$output" ] || return 0
  echo "Building $source $form" >&2
  work=$(mktemp -d "$output.XXXXXX")
  [ -z "$form" ] || command=(publish --runtime "$platform" -p:Form="$form" --output "$work/published")
  if dotnet "${command[@]}" "$source" --configuration Release --artifacts-path "$work" --disable-build-servers \
    --verbosity quiet >"$work/log" 2>&1; then
    if [ -n "$form" ]; then mv "$work/published" "$output"; else mv "$work"/bin/* "$output"; fi && rm -r "$work"
  else
    cat "$work/log" >&2 && rm -r "$work" && return 1
  fi
}

# build_program FOLDER [FORM]: prints where the project in FOLDER is built. The name holds a hash of the sources, so
# nothing is built twice and checkouts that differ do not overwrite each other. With FORM, the project is
# published, with that as its property Form.
build_program() {
  local hash name
  hash=$(cd "$1" && find . -name obj -prune -o \( -name '*.cs' -o -name '*.csproj' \) -print0 |
    LC_ALL=C sort -z | xargs -0 sha256sum | sha256sum | cut -c1-12)
  name=$(basename "$1")${2:+-$2}-$hash
  mkdir -p "$tools/programs"
  with_lock "$name" build_once "$1" "$tools/programs/$name" "${2:-}" && echo "$tools/programs/$name"
}
