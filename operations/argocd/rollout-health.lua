-- Argo CD's health check for a Rollout. It runs in a sandbox that has no string library.

---@class Condition
---@field type string
---@field status "True"|"False"|"Unknown"
---@field reason string
---@field message string

---@class RolloutStatus
---@field observedGeneration? integer
---@field phase? string
---@field message? string
---@field conditions? Condition[]

---@class Rollout
---@field metadata { generation: integer }
---@field status? RolloutStatus

---@alias HealthStatus "Healthy"|"Progressing"|"Suspended"|"Degraded"|"Unknown"

---@class Health
---@field status HealthStatus
---@field message? string

---@type table<string, HealthStatus>
local BY_PHASE = {
  Healthy = "Healthy",
  Disabled = "Healthy",
  Progressing = "Progressing",
  RollingBack = "Progressing",
  Paused = "Suspended",
  Degraded = "Degraded",
}

---@param rollout Rollout
---@return Health
local function health(rollout)
  local status = rollout.status
  if status == nil or status.observedGeneration ~= rollout.metadata.generation then
    return { status = "Progressing", message = "Waiting for Tranche's controller." }
  end
  if status.phase == "Healthy" then
    for _, condition in ipairs(status.conditions or {}) do
      -- Config that was rolled back is still in sync, so nothing else would show it.
      if condition.reason == "ConfigNotReleased" then
        return { status = "Degraded", message = condition.message }
      end
      -- Not Degraded: the policy is briefly absent at every first install, and that would fail the sync.
      if condition.type == "Protected" and condition.status ~= "True" then
        return { status = "Progressing", message = "Not protected: " .. condition.message }
      end
    end
  end
  return { status = BY_PHASE[status.phase] or "Unknown", message = status.message }
end

return health(obj)
