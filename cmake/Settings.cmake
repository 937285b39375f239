# How everything in this project is compiled, and where it lands.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)

# The build tree has the shape of an installation: the library finds its programs in ../bin.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")

# Designated initializers leave members at their defaults on purpose.
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wno-sign-conversion
                    -Wno-missing-field-initializers -fno-semantic-interposition)
if(NODEGAUGE_WERROR)
  add_compile_options(-Werror)
endif()

# RUNPATH yields to LD_LIBRARY_PATH. RPATH, which conda's linker writes by default, does not.
add_link_options(LINKER:--enable-new-dtags)

if(NODEGAUGE_SANITIZE)
  add_compile_options(-fsanitize=${NODEGAUGE_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  # The thread sanitizer ignores fences. Ours is for the GPU's view of memory, not another thread's.
  add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-tsan>)
  add_link_options(-fsanitize=${NODEGAUGE_SANITIZE})
endif()
