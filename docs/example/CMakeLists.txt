# To train:
#     cmake -B training -DPROFD_TRAINING=ON && cmake --build training
#     profctl pgo train -o primes.pgo -- training/primes 5000000
cmake_minimum_required(VERSION 3.19)
set(CMAKE_BUILD_TYPE Release CACHE STRING "")
project(primes C)

add_executable(primes primes.c)

find_package(ProfdPGO REQUIRED)
profd_use_profile(primes.pgo primes)
