# Everything the build needs besides a C++20 compiler. ./run installs it into .deps/.
name: emmex
channels:
  - conda-forge
dependencies:
  - onednn=3.13.*=threadpool*
  - libhwy=1.4.*
  - openblas=0.3.*=pthreads*
  - libjpeg-turbo=3.*
  - libpng=1.6.*
  - libtiff=4.*
  - libwebp-base=1.*
  - openssl=3.*
  - utfcpp=4.*
  - zlib=1.*
  - nlohmann_json=3.12.*
  - libzip=1.*
  - dlpack=1.*
  - cli11=2.*
  - fmt=12.*
  - gtest=1.*
  - cmake>=3.25
  - ninja
  - ccache
  - mold
  - patchelf
