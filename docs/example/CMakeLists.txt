# Builds the program twice: plainly, to train it, and then with the profile.
cmake_minimum_required(VERSION 3.16)
project(primes C)
find_program(PROFCTL profctl REQUIRED)

set(profile ${CMAKE_CURRENT_BINARY_DIR}/primes.profile)
if(CMAKE_C_COMPILER_ID STREQUAL "Clang")
  add_compile_options(-O2 -g -fdebug-info-for-profiling)
  set(format --format llvm)
  set(use_profile -fprofile-sample-use=${profile} -fsample-profile-use-profi)
else()
  add_compile_options(-O2 -g)
  set(format --format gcc --gcc-version ${CMAKE_C_COMPILER_VERSION})
  set(use_profile -fauto-profile=${profile})
  if(CMAKE_C_COMPILER_VERSION VERSION_LESS 16)
    list(APPEND use_profile -fno-unroll-loops -fno-peel-loops)
  endif()
endif()

add_executable(primes-plain primes.c)
add_custom_command(OUTPUT ${profile} DEPENDS primes-plain VERBATIM
  COMMAND ${PROFCTL} record -b -o train.profd -- $<TARGET_FILE:primes-plain> 5000000
  COMMAND ${PROFCTL} export train.profd ${format} --binary $<TARGET_FILE:primes-plain> -o ${profile})
add_custom_target(train DEPENDS ${profile})

add_executable(primes primes.c)
add_dependencies(primes train)
target_compile_options(primes PRIVATE ${use_profile})
