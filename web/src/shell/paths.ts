export const COORDINATOR = "coordinator";

export function pathOf(chat: string) {
  if (chat === COORDINATOR) return "/";
  return chat.startsWith("t_") ? `/tasks/${chat}` : `/projects/${chat}`;
}
