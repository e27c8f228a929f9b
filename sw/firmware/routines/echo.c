#include "msgengine_firmware.h"

MSGENGINE_ROUTINE(MSGENGINE_ROUTINE_ECHO, echo) {
    msgengine_write(arg[0], &arg[1], 4 * sizeof arg[1]);
    return MSGENGINE_STATUS_OK;
}
