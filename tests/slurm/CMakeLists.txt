nodegauge_tests(LABEL slurm TIMEOUT 600)
target_compile_definitions(test-slurm PRIVATE
                           NODEGAUGE_EXAMPLES="${PROJECT_SOURCE_DIR}/examples/cluster")
