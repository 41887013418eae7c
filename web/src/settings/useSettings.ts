import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { api, unwrap } from "../api/client";
import { useLive } from "../live/store";

/** The yard's settings, or those that apply to a project. Saving one, anywhere, causes a `yard` event. */
export function useSettings(project?: string) {
  const yardRevision = useLive((live) => live.yardRevision);
  return useQuery({
    queryKey: ["settings", project, yardRevision],
    queryFn: ({ signal }) => unwrap(api.GET("/api/settings", { params: { query: { project } }, signal })),
    placeholderData: keepPreviousData,
    gcTime: 0,
  });
}
