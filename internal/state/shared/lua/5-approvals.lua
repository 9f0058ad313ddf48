-- 'approvals' is keyed by agent and digest, and 'ids' maps an id to that key. 'pending' lists those not yet decided.
-- 'details' only counts the bytes of the sealed arguments, which have keys of their own so that no script reads them.

local function standing(key)
  local approval = live('approvals', key)
  -- One from before a loss may have been used since.
  if approval and approval.tick > meta.lost then return approval end
end

local function approvalByID(id)
  local index = live('ids', id)
  local approval = index and standing(index.key)
  if approval and approval.id == id then return approval, index.key end
end

local function putApproval(key, approval)
  put('approvals', key, approval)
  put('ids', approval.id, { owner = approval.owner, expires = approval.expires, key = key })
end

local function showApproval(approval)
  reply.approvals = reply.approvals or {}
  table.insert(reply.approvals, {
    id = approval.id, agent = approval.owner, about = approval.about, status = approval.status, by = approval.by,
    asked = digits(approval.asked), decided = digits(approval.decided or 0), expires = digits(approval.expires),
  })
end

local function endPending(id)
  drop('pending', id)
  drop('details', id)
  call('DEL', prefix .. 'details:of:' .. id)
end

function operations.ask(ask)
  local key, details = keyOf(ask.agent, ask.digest), ARGV[2]
  local approval = standing(key)
  if approval then return showApproval(approval) end
  if not (room('approvals', ask.agent, 1) and room('pending', ask.agent, 1, { ask.maxPending, bounds.pending[2] })
    and room('details', ask.agent, #details)) then return end

  local expires = now + ask.lasts
  approval = {
    owner = ask.agent, id = ask.id, about = ask.about, status = 'pending',
    asked = now, expires = expires, tick = tick(),
  }
  putApproval(key, approval)
  put('pending', ask.id, { owner = ask.agent, expires = expires })
  if #details > 0 then
    put('details', ask.id, { owner = ask.agent, expires = expires, weight = #details })
    call('SET', prefix .. 'details:of:' .. ask.id, details, 'PX', digits(math.ceil(ask.lasts / 1000)))
  end
  reply.isNew = true
  showApproval(approval)
end

function operations.approval(id)
  local approval = approvalByID(id)
  if approval then showApproval(approval) end
end

function operations.decide(decision)
  local approval, key = approvalByID(decision.id)
  if not approval or approval.status ~= 'pending' then return end
  approval.status, approval.by = decision.status, decision.by
  approval.tick = tick()
  approval.decided, approval.expires = now, now + decision.lasts
  putApproval(key, approval)
  endPending(decision.id)
  showApproval(approval)
end

function operations.pending(ids)
  if not (ids and ids[1]) then ids = call('ZRANGEBYSCORE', prefix .. 'pending:expiry', digits(now), '+inf') end
  for _, id in ipairs(ids) do
    local approval = approvalByID(id)
    if approval and approval.status == 'pending' then showApproval(approval) end
  end
end
