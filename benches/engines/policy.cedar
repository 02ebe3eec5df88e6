@id("forbidden")
forbid (principal, action, resource)
when { principal.forbids.contains(resource) || principal.connectors.contains(resource.connector) };

@id("off")
forbid (principal, action, resource)
when { resource has state && resource.state == "off" };

@id("allow")
permit (principal, action, resource)
when { if resource has state then resource.state == "allow" else resource.level == "read" };
