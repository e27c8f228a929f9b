/* The core's registers, and what the files of the runtime share. */
#ifndef CORE_H
#define CORE_H

#include "msgengine_firmware.h"

#define REGISTERS ((volatile uint32_t *)MSGENGINE_CORE_REGISTERS_BASE)
#define REGISTER(name) REGISTERS[MSGENGINE_CORE_REGISTER_##name]

/* For a field that lies in one 32-bit word: that word's index, and the field's bits in it. */
#define WORD(field) (MSGENGINE_##field##_LSB / 32)
#define SHIFT(field) (MSGENGINE_##field##_LSB % 32)
#define MASK(field) (UINT32_MAX >> (32 - MSGENGINE_##field##_WIDTH) << SHIFT(field))
#define GET(field, word) (((word) & MASK(field)) >> SHIFT(field))
#define FIELD(field, words) GET(field, (words)[WORD(field)])

#define STACK_TOP MSGENGINE_CORE_IMAGE_BASE

typedef uint32_t __attribute__((may_alias)) any_word;

/* The linker sees these names with a prefix, which leaves the plain ones to users. */
#define SHARED(name) __asm__("msgengine_" #name)

_Noreturn void serve(void) SHARED(serve);
void clear_contexts(void) SHARED(clear_contexts);
void sequence(volatile uint32_t *events) SHARED(sequence);
void wait_for_writes(void) SHARED(wait_for_writes);
enum msgengine_status collect_replies(void) SHARED(collect_replies);
extern uint32_t replies_owed SHARED(replies_owed);

/* From layout.ld. */
extern uint32_t zeroed[] SHARED(zeroed), zeroed_end[] SHARED(zeroed_end);
extern const struct msgengine_routine_entry routines[] SHARED(routines),
    routines_end[] SHARED(routines_end);

#endif
