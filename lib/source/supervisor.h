/* The supervisor: the process between us and a user's command, which reports the command's status
 * and makes sure that none of its descendants outlives us, even if we die by SIGKILL.
 *
 * It is this very program, run again with sf_supervisor_name as argv[0], a directory and bash's
 * arguments after that, and every signal blocked. It takes over before main, so any program that
 * links process.c has it. This header is the contract between the two sides. */
#pragma once

/* A SOCK_SEQPACKET socket. The supervisor sends one int on it: the command's status as a shell
 * reports it, or minus an errno if bash could not start. It is also the lifeline: at end of file
 * the supervisor kills all its descendants. It exits once it has none. */
#define SF_SUPERVISOR_FD 3

/* Only for a command that `asks_for_memory`: a socket on which, before it grows past
 * SF_HELPER_BYTES, it sends a uint64 of how many more bytes it needs and waits for a one-byte
 * answer. */
#define SF_MEMORY_FD 4

extern const char sf_supervisor_name[];
