if(NOT NODEGAUGE_HAVE_CUDA)
  return()
endif()

add_library(job-gpu MODULE gpu.cpp)
target_link_libraries(job-gpu PRIVATE nodegauge_internal)
set_target_properties(job-gpu PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/libexec")

# Other tests would be these jobs' neighbours.
add_test(NAME Jobs.GetTheRightAnswer
         COMMAND python3 "${PROJECT_SOURCE_DIR}/scripts/check_answers.py" --light --runs 1 --retries 1
                 --build "${PROJECT_BINARY_DIR}")
set_tests_properties(Jobs.GetTheRightAnswer PROPERTIES LABELS jobs RUN_SERIAL ON TIMEOUT 600)
