#!/usr/bin/env bash
# Run PyOpenCL's and piglit's own tests on the platform, on Debian: outside-suites.sh DIR [all]
# They are downloaded to DIR. Without `all`, a part of each runs that takes about a minute, and must pass whole.
set -euo pipefail
dir=$(realpath -m "${1:?usage: outside-suites.sh DIR [all]}")
mkdir -p "$dir" && cd "$dir"
pyopencl_tests=(test_wrapper.py test_enqueue_copy.py test_arrays_in_structs.py)
piglit_tests=(-t '^api@' -t '^custom@' -t '^program@build@' -t '^program@execute@(image|local|global|sampler|calls)')
if [ "${2:-}" = all ]; then pyopencl_tests=(.) piglit_tests=(); fi

version=$(python -c 'import pyopencl; print(pyopencl.VERSION_TEXT)')
if [ ! -d "pyopencl-$version" ]; then
  pip download -q --no-deps --no-binary pyopencl "pyopencl==$version"
  tar xf "pyopencl-$version.tar.gz"
fi
# Unpacked, as installing it would bring a second PoCL and all of OpenGL.
[ -d piglit ] || { apt-get download -qq piglit && dpkg -x piglit_*.deb piglit; }
pip install -q scipy six

# test_get_info reads `img.image`, which PyOpenCL lacks, on every platform with images but Intel's and PoCL.
(cd "pyopencl-$version/test" && PYOPENCL_TEST=0:0 anyspv exec python -m pytest -q -W ignore -k 'not test_get_info' "${pyopencl_tests[@]}")

# These fail on both Intel's runtime and PoCL too, or need OpenGL or a header that Debian leaves out.
left_out='include-directories|clcreateprogramwithbinary|clgetcommandqueueinfo|clgetdeviceinfo|clgetextensionfunctionaddressforplatform|^interop@'
home=$(echo "$dir"/piglit/usr/lib/*/piglit)
export PYTHONPATH=$home PIGLIT_SOURCE_DIR=$home PIGLIT_BUILD_DIR=$home LD_LIBRARY_PATH=$home/lib
cd "$home"
anyspv exec python "$dir/piglit/usr/bin/piglit" run -c -o -l dummy --timeout 300 "${piglit_tests[@]}" -x "$left_out" cl "$dir/results"
python "$dir/piglit/usr/bin/piglit" summary csv "$dir/results" >"$dir/results.csv"
echo "piglit: $(grep -c ',pass$' "$dir/results.csv") pass"
! grep -Ev ',(pass|skip)$' "$dir/results.csv"
