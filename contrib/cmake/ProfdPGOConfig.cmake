# SPDX-License-Identifier: LGPL-2.1-or-later
#
#     find_package(ProfdPGO REQUIRED)
#     profd_use_profile(PROFILE TARGET...)
#
# Builds the targets with a profile from `profctl pgo train`, and checks each one that is linked.
# With -DPROFD_TRAINING=ON it builds them for training instead, and needs no profile.

if(CMAKE_VERSION VERSION_LESS 3.19)
  message(FATAL_ERROR "ProfdPGO needs CMake 3.19 or later")
endif()
find_program(PROFCTL profctl REQUIRED)
option(PROFD_TRAINING "Build for 'profctl pgo train', without a profile" OFF)

# Sets RESULT to the list of the strings in the array MEMBER of JSON.
function(_profd_json_list result json member)
  set(list "")
  string(JSON array GET "${json}" ${member})
  string(JSON length LENGTH "${array}")
  set(index 0)
  while(index LESS length)
    string(JSON item GET "${array}" ${index})
    list(APPEND list "${item}")
    math(EXPR index "${index} + 1")
  endwhile()
  set(${result} "${list}" PARENT_SCOPE)
endfunction()

# Sets RESULT to one compile option that holds all flags, so that CMake drops none as a duplicate.
function(_profd_flags result profile language)
  set(arguments "${profile}" --source-dir "${PROJECT_SOURCE_DIR}" -o "${PROJECT_BINARY_DIR}/profd")
  if(PROFD_TRAINING)
    set(arguments --training)
  endif()
  set(compiler "${CMAKE_${language}_COMPILER}")
  if(CMAKE_${language}_COMPILER_ARG1)
    string(APPEND compiler " ${CMAKE_${language}_COMPILER_ARG1}")
  endif()
  if(CMAKE_${language}_COMPILER_TARGET AND CMAKE_${language}_COMPILER_ID MATCHES Clang)
    string(APPEND compiler " --target=${CMAKE_${language}_COMPILER_TARGET}")
  endif()
  execute_process(
    COMMAND "${PROFCTL}" pgo flags ${arguments} --json --cc "${compiler}"
    OUTPUT_VARIABLE json COMMAND_ERROR_IS_FATAL ANY)

  _profd_json_list(flags "${json}" flags)
  list(JOIN flags "\" \"" words)
  string(REPLACE "," "$<COMMA>" words "${words}")
  set(${result} "$<$<COMPILE_LANGUAGE:${language}>:SHELL:\"${words}\">" PARENT_SCOPE)

  # The profile is fitted again when it or one of its sources changes.
  if(NOT PROFD_TRAINING)
    _profd_json_list(sources "${json}" sources)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${profile}" ${sources})
  endif()
endfunction()

function(profd_use_profile profile)
  if(NOT ARGN)
    message(FATAL_ERROR "profd_use_profile() needs a profile and at least one target")
  endif()
  get_filename_component(profile "${profile}" ABSOLUTE)

  # A build for debugging ignores a profile, and would fail the check.
  string(TOUPPER "${CMAKE_BUILD_TYPE}" type)
  set(flags "${CMAKE_C_FLAGS} ${CMAKE_CXX_FLAGS} ${CMAKE_C_FLAGS_${type}} ${CMAKE_CXX_FLAGS_${type}}")
  if(NOT CMAKE_CONFIGURATION_TYPES AND NOT flags MATCHES "-O[^0]")
    message(WARNING "${profile} is not used, since the build does not optimize; "
                    "set CMAKE_BUILD_TYPE to Release or RelWithDebInfo")
    return()
  endif()

  set(options "")
  foreach(language C CXX)
    if(CMAKE_${language}_COMPILER_LOADED)
      _profd_flags(option "${profile}" ${language})
      list(APPEND options "${option}")
    endif()
  endforeach()

  foreach(target IN LISTS ARGN)
    target_compile_options(${target} PRIVATE ${options})
    get_target_property(type ${target} TYPE)
    if(NOT PROFD_TRAINING AND type MATCHES "EXECUTABLE|SHARED_LIBRARY|MODULE_LIBRARY")
      # A command of the target itself could be added only in the directory that defines it.
      add_custom_target(${target}-profd-check ALL VERBATIM
        COMMAND "${PROFCTL}" pgo check "${profile}" "$<TARGET_FILE:${target}>"
                --source-dir "${PROJECT_SOURCE_DIR}")
      add_dependencies(${target}-profd-check ${target})
    endif()
  endforeach()
endfunction()
